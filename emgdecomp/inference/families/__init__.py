"""What each likelihood declares about itself. Nothing here knows a sampler."""
