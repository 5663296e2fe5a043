"""The decisions: protect a request, scan a reply, bind a call. Synchronous, with no I/O."""
