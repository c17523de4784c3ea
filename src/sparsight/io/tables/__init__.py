"""Tables, baskets and long lists, as other programs export them."""
