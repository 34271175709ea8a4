"""The readers and writers of tokenizer files. Every quirk of a format ends here, at the `Spec`."""
