"""The paper's model, one group under the maximum, with inference that sums all states of a few candidate causes."""
