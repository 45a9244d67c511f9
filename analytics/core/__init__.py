"""One Request, one engine and one Result, with the cache and jobs around them."""
