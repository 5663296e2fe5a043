"""Help with writing a policy: trying it, drafting it, checking it. Nothing here is stored."""
