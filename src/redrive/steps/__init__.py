"""What a plan is made of: a batch goes in, outcomes come out."""
