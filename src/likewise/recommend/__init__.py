"""What every recommender shares.

A request's histories come from the `store`, perhaps with `fresh` events added. The `encoder` weighs them as it did in
training. The `pipeline` asks the model's scorer for each one's best items under the `rules`, and fills short lists.
`state` holds the parts of a fitted model together.
"""
