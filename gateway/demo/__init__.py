"""`gateway demo`: a refund workflow through a real gateway, against a scripted provider."""
