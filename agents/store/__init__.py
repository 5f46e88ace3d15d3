"""The message path's SQL, by subject. Each function runs inside one of the `Store`'s commits."""
