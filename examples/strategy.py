"""A Flower strategy of your own, which keeps state and tells the devices how to train.

From the shell, in this folder: isletguard run --strategy strategy:Lookahead
"""

from flwr.app import Array, ArrayRecord
from flwr.serverapp.strategy import FedAvg

from isletguard import api


class Lookahead(FedAvg):
    """Adds a share of the previous round's change to each average."""

    def __init__(self, share=0.3):
        super().__init__()
        self.share, self.last_change = share, {}

    def configure_train(self, server_round, arrays, config, grid):
        self.start = {name: array.numpy() for name, array in arrays.items()}
        config["local-epochs"] = 2 if server_round == 1 else 1
        return super().configure_train(server_round, arrays, config, grid)

    def aggregate_train(self, server_round, replies):
        average, metrics = super().aggregate_train(server_round, replies)
        model = {
            name: array.numpy() + self.share * self.last_change.get(name, 0)
            for name, array in average.items()
        }
        self.last_change = {name: model[name] - self.start[name] for name in model}
        return ArrayRecord({name: Array(values) for name, values in model.items()}), metrics


if __name__ == "__main__":
    run = api.run(strategy=Lookahead, clients=3, rounds=3, design="paper", data_scale=0.1, claim=False)
    print(run.rounds[["tier", "round", "accepted", "validation_loss"]])
    print(api.audit(run, strategy=Lookahead).table[["name", "result"]])
