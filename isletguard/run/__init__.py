"""What a run is: its settings, plan, folder, devices and summary."""
