from dataclasses import replace

import pytest
import torch
from small import CONDITIONER, transformer, world

from components.boxes import render_averaged
from components.ccl import NoCCL, StopGradientCCL
from components.conditions import Conditions
from components.flow import NoiseLevels
from components.muon import Muon
from components.sampling import Experts, Sampler
from datamodules.examples import Dropping, Examples
from datamodules.mixture import Mixture
from lightning_modules.objective import SupervisedObjective
from lightning_modules.optimisation import Optimisation


def batch_of(sources, count=4, **settings):
    examples = Examples(Mixture(sources, [1] * len(sources), 0), 0, **settings)
    return examples.collate([examples[number] for number in range(count)])


def losses(model, batch, box_weight=0.0, ccl=None):
    objective = SupervisedObjective(CONDITIONER, NoiseLevels(3.0, 0.1), box_weight, ccl or NoCCL())
    return objective(model, batch, CONDITIONER(batch.inputs))


def oracle(batch, error=0.0):
    clean = CONDITIONER.encode_video(batch.video)
    return lambda noisy, timestep, _: (noisy - clean) / (timestep / 1000).view(-1, 1, 1, 1, 1) + error


def test_the_true_velocity_has_no_loss_and_a_still_is_not_judged_on_filler():
    batch = batch_of([world(), world(frames=1)])
    assert sorted(batch.inputs.frames.tolist()) == [1, 1, 5, 5]
    assert losses(oracle(batch), batch)["total"].max() < 1e-9
    torch.testing.assert_close(losses(oracle(batch, 2.0), batch)["total"], torch.full((4,), 4.0))


def test_errors_inside_boxes_weigh_more_even_when_the_boxes_are_withheld():
    batch = batch_of([world()], 1, dropping=Dropping(boxes=1))
    assert batch.inputs.boxes.isnan().all()
    overlapping = torch.tensor([[0.0, 0, 16, 16], [8, 0, 16, 32]])[None, :, None].expand(1, 2, 5, 4)  # 3/8 of the frame
    batch = batch._replace(boxes=overlapping)
    assert losses(oracle(batch, 1.0), batch, box_weight=2.0)["total"].item() == pytest.approx(1 + 2 * 3 / 8, rel=1e-4)


def test_ccl_compares_two_reference_sets_and_its_target_gets_no_gradient():
    model, batch, calls = transformer(), batch_of([world()], cross_pair=True), []

    def watched(*inputs):
        calls.append((inputs, model(*inputs)))
        return calls[-1][1]

    terms = losses(watched, batch, ccl=StopGradientCCL(0.1))
    ((noisy_a, time_a, other), target), ((noisy_b, time_b, own), velocity) = calls
    assert torch.equal(noisy_a, noisy_b) and torch.equal(time_a, time_b) and torch.equal(other.text, own.text)
    assert not torch.equal(other.references, own.references)
    assert velocity.requires_grad and not target.requires_grad
    torch.testing.assert_close(terms["ccl"], (velocity - target).square().flatten(1).mean(1))
    torch.testing.assert_close(terms["total"], terms["flow"] + 0.1 * terms["ccl"])


def test_a_sample_with_one_reference_set_adds_no_ccl():
    source = world()
    original = source.clip

    def one_set(index, variant=None):
        clip = original(index)
        return replace(clip, subjects=[replace(s, reference_sets=s.reference_sets[:1]) for s in clip.subjects])

    source.clip = one_set
    batch = batch_of([source, world()], cross_pair=True)
    assert (losses(transformer(), batch, ccl=StopGradientCCL(0.1))["ccl"] > 0).tolist() == [False, True, False, True]


def test_overlapping_boxes_are_averaged_on_white():
    boxes = torch.tensor([[0.0, 0, 2, 1], [1, 0, 3.9, 1]]).view(1, 2, 1, 4)
    video = render_averaged(boxes, torch.tensor([[[1.0, 0, -1], [0, -1, 0]]]), 1, 4)
    assert video[0, :, 0, 0].T.tolist() == [[1, 0, -1], [0.5, -0.5, -0.5], [0, -1, 0], [1, 1, 1]]


@pytest.mark.parametrize(("solver", "tolerance"), [("euler", 0.05), ("unipc", 0.01)])
def test_solvers_follow_the_exact_flow_of_a_gaussian(solver, tolerance):
    mean, spread, noise = 0.7, 0.5, torch.randn(1, 2, 1, 4, 4, generator=torch.Generator().manual_seed(0))

    def exact(latents, timestep, _):
        sigma = timestep.item() / 1000
        slope = (sigma - (1 - sigma) * spread**2) / ((1 - sigma) ** 2 * spread**2 + sigma**2)
        return slope * (latents - (1 - sigma) * mean) - mean

    text = torch.zeros(1, 1, 1)
    sampled = Sampler(solver, 50, 1.0, 1.0)(Experts([exact]), noise, Conditions.of_text(text, noise), text)
    torch.testing.assert_close(sampled, mean + spread * noise, atol=tolerance, rtol=0)


def test_muon_steps_as_pytorchs_does():
    torch.manual_seed(0)
    shapes = [(16, 16), (16, 16), (32, 16), (16,)]
    ours, theirs = ([torch.nn.Parameter(torch.zeros(shape)) for shape in shapes] for _ in range(2))
    optimisers = [
        Muon([{"params": ours[:3], "matrices": True}, {"params": ours[3:]}], lr=0.1, weight_decay=0.1),
        torch.optim.Muon(theirs[:3], lr=0.1, weight_decay=0.1, momentum=0.9, adjust_lr_fn="match_rms_adamw"),
        torch.optim.AdamW(theirs[3:], lr=0.1, weight_decay=0.1),
    ]
    for _ in range(3):
        for own, other in zip(ours, theirs, strict=True):
            own.grad = torch.randn_like(own)
            other.grad = own.grad.clone()
        for optimiser in optimisers:
            optimiser.step()
    for own, other in zip(ours, theirs, strict=True):
        assert (own - other).norm() / other.norm() < 0.05  # theirs is in bfloat16


def test_the_image_stage_trains_patch_embeddings_and_self_attention_alone():
    model = transformer()
    Optimisation(1, 1.0, train=["patch_embedding*", "blocks.*.self_attn.*"]).freeze_rest(model)
    trained = {name for name, parameter in model.named_parameters() if parameter.requires_grad}
    assert {"patch_embedding_ref.weight", "blocks.1.self_attn.qkv.q_ref.bias", "blocks.0.self_attn.o.weight"} < trained
    assert not any(part in name for name in trained for part in ("cross_attn", "ffn", "modulation", "head", "time"))
