"""The relayer, which sends other people's claims: handed to it as files, or over HTTP."""
