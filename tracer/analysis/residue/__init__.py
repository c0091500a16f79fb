"""What a secret leaves in the dead stack."""
