"""The same as `isletguard gas`."""

from launch import launch

if __name__ == "__main__":
    launch("gas")
