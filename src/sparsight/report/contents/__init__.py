"""What each kind of report says. A module gathers the facts, and the template of the same name words them."""
