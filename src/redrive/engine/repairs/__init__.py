"""What a person does with records that did not succeed."""
