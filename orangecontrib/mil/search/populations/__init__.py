"""Populations: gates whose share of a bag goes with its label.

cells      a sample of the instances, with a byte for each value
climbing   the gate that best catches the instances of high weight
pool       gates that are made without the labels, so that shuffling those tests them all
selection  that test, and a few distinct gates of those that pass it
"""
