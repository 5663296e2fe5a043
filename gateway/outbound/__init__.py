"""Parts of a request that need more than scanning: attachments, tool results and schemas."""
