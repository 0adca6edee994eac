"""Every interval and p-value.

They have one meaning: with other test sentences and other seeds, the expected value lies inside an
interval 95 times in 100. docs/method.md has the method, and tools/calibration.py measures it.
"""
