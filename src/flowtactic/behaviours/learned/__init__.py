"""What trained models say."""
