"""Splits a device's measurement between two aggregators, and proves it valid without revealing it.

A verifiable distributed aggregation function (VDAF) is defined by draft-irtf-cfrg-vdaf, "the draft" in these
modules. docs/reference/private-protocol.md gives the encodings, the soundness error and
what departs from the drafts.
"""
