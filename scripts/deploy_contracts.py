"""The same as `isletguard deploy`."""

from launch import launch

if __name__ == "__main__":
    launch("deploy")
