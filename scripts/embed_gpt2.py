"""Write the embedded GPT-2 vocabulary from its maker's files on the Hugging Face hub."""

from jittok.formats import embedded, native, saving, sources

REPOSITORY = "openai-community/gpt2"
REVISION = "607a30d783dfa663caf39e06633721c8d4cfcd7e"


def main() -> None:
    spec = sources.read(REPOSITORY, revision=REVISION).spec
    saving.save(spec, embedded.GPT2_PATH)
    print(f"Wrote {embedded.GPT2_PATH.name}, with the fingerprint {native.fingerprint(spec)}.")


if __name__ == "__main__":
    main()
