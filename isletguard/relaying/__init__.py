"""A relayer's two ways of taking claims: as files, and over HTTP."""
