"""Holds one module for each command. Each imports its heavy parts when it runs, so that help is quick.

The command of an analysis lies in that analysis's folder, as `analyses/NAME/command.py`.
"""
