"""Who answers curation's questions, and how the replies are read."""

import painted
import pytest
import torch

from datamodules.curation.describing import listed_names
from datamodules.curation.judges import Nearest
from omnishuttle.catalogue import Catalogue


def test_the_option_with_the_nearest_description_is_chosen():
    class Colours:
        def __call__(self, images):
            return torch.stack([image.float().mean((1, 2)) for image in images])

        def text(self, texts):
            return torch.eye(3)[[painted.COLOURS.index(text) for text in texts]]

    judge = Nearest(embedder=Colours(), descriptions={"warm": ["red"], "cool": ["green", "blue"]})
    choices = [judge.choose([colour.view(3, 1, 1)], "", ["warm", "cool"]) for colour in torch.eye(3) + 0.5]
    assert choices == ["warm", "cool", "cool"]


@pytest.mark.parametrize(
    ("overrides", "kind"),
    [([], "LocalModel"), (["perception=light"], "Likeness"), (["perception=light", "~judges"], "LocalModel")],
)
def test_only_the_light_chat_model_is_spared_the_closed_questions(overrides, kind):
    steps = Catalogue().compose("curate", ["source=.", *overrides])[0]["steps"]
    assert steps["references"]["judge"]["_target_"].endswith(kind)


def test_names_are_read_from_the_lists_that_models_write():
    assert listed_names("The main subjects are:\n1. **A red car**\n2. the dog, and two cyclists.") == [
        "red car",
        "dog",
        "cyclists",
    ]
    assert listed_names("None.") == listed_names("There is nothing that moves in this video at all.") == []
