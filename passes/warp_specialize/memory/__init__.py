"""The steps that share shared and tensor memory out among rings and stores."""
