"""Run the textbook experiment on EMAIL/spam and EMAIL/ham, for each trainer and feature model."""

from itertools import product

import click

from spamnb import SpamnbError, evaluate


@click.command(help=__doc__)
@click.argument("email")
@click.option("--holdout", default=10.0, show_default=True, help="A count or a fraction.")
@click.option("--repeats", default=1000, show_default=True)
@click.option("--seed", default=0, show_default=True)
def main(email: str, holdout: float, repeats: int, seed: int) -> None:
    print(f"{'trainer':13}{'features':10}{'alpha':7}error rate (95% interval)")
    trainers = ("bernoulli", "multinomial", "complement")
    for algorithm, features, alpha in product(trainers, ("set", "bag"), (1e-5, 1.0)):
        try:
            result = evaluate(
                email,
                algorithm=algorithm,
                features=features,
                tokenizer="simple",
                alpha=alpha,
                holdout=holdout,
                repeats=repeats,
                seed=seed,
            )
        except SpamnbError as error:
            raise click.ClickException(str(error)) from None
        low, high = result.error_interval
        error_rate = f"{result.error_rate:.2%} ({low:.2%} to {high:.2%})"
        print(f"{algorithm:13}{features:10}{alpha:<7g}{error_rate}")


if __name__ == "__main__":
    main()
