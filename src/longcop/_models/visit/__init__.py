"""A separate linear regression at each visit."""
