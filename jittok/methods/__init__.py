"""The methods of `Tokenizer`, by subject. Each checks its arguments and hands the work to a lower layer.

What only some programs use is imported by its method, to keep start-up short.
"""
