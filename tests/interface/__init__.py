"""The public interface: what it takes, what it returns and what it refuses."""
