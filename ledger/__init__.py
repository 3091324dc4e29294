"""Round records, the content store and untraceable rewards on an Ethereum chain.

A run, in the order of its calls:

    chain = Chain.embedded(path)                          # or Chain.connect(url)
    provider = Sender(chain, own_account(key_file), journal_folder)
    deployment, receipts = deploy(provider)
    registry, pools = Registry(chain, deployment), RewardPools(chain, deployment)

    registry.record(provider, Record(run_id, tier, round, model_sha256, root))
    registry.holds(Record(...))                           # a device, with no account

    funding = pools.reward(provider, run_id, notes_by_device, meta_addresses, RewardTerms())
    relayer = Relayer(pools, Sender(chain, own_account(other_key_file), other_journal_folder))
    history = pools.history()
    claims = [claim for wallet in wallets for claim in wallet.claims(history, relayer.address, run_id)]
    batches = list(relay_in_window(relayer, claims, window_s))
    pools.totals(run_id)
"""
