"""The hook that tells PyInstaller what a program that uses this package needs."""

import os


def hook_folders() -> list[str]:
    """PyInstaller calls this through the `pyinstaller40` entry point."""
    return [os.path.dirname(__file__)]
