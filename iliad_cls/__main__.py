"""The entry point of `python -m iliad_cls`."""

from iliad_cls.cli.main import main

if __name__ == "__main__":
    main()
