"""A grid of seeds by strategies, with the spread over the seeds and its charts as PDF files.

From the shell: isletguard sweep --vary seed=1,2 --vary strategy=fedavg,median --out runs/strategies
"""

from tempfile import mkdtemp

from isletguard import api

if __name__ == "__main__":
    small = {"clients": 3, "rounds": 1, "design": "paper", "data_scale": 0.1, "claim": False}
    swept = api.sweep({"seed": [1, 2], "strategy": ["fedavg", "median"]}, out="runs/strategies", **small)
    spread = api.compare(swept).spread
    print(spread[["strategy", "seeds", "f1.mean", "f1.sd", "f1.threshold.mean"]])
    print(*api.charts(swept, out=mkdtemp(prefix="charts-", dir="runs"), format="pdf"), sep="\n")
