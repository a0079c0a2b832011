"""Getting replies: streaming, cleaning, retrying and storing them."""
