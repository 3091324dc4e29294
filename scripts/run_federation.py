"""The same as `isletguard run`."""

from launch import launch

if __name__ == "__main__":
    launch("run")
