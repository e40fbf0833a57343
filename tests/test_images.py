"""The same pictures give the same model, however they were saved."""

import random
import struct

from PIL import Image

CLASSES = ("cat", "dog")
EXIF_ORIENTATION = 0x0112


def pictures():
    chance = random.Random(1)
    return {
        (name, number): Image.frombytes("L", (20, 24), chance.randbytes(20 * 24))
        for name in CLASSES
        for number in range(10)
    }


def save_on_its_side(picture, path):
    exif = Image.Exif()
    exif[EXIF_ORIENTATION] = 6
    picture.transpose(Image.Transpose.ROTATE_90).save(path, "PNG", exif=exif)


def save_in_16_bits(picture, path):
    levels = [level * 257 for level in picture.tobytes()]
    Image.frombytes("I;16", picture.size, struct.pack(f"<{len(levels)}H", *levels)).save(path, "PNG")


def save_in_mode(mode):
    return lambda picture, path: picture.convert(mode).save(path, "PNG")


def write_folders(root, forms, spell=lambda name, number: name):
    for (name, number), picture in pictures().items():
        path = root / spell(name, number) / f"{number}.png"
        path.parent.mkdir(parents=True, exist_ok=True)
        forms[number % len(forms)](picture, path)


def campaign(place, folder):
    return place.write_campaign(
        {
            "model": {"family": "resnet", "width": 8, "blocks": [1, 1], "channels": 3},
            "data": {"train": [folder], "holdout": 0.2, "augment": ["shift", "flip", "crop", "color"]},
            "training": {"units_per_round": 2, "batch": 4, "local_steps": 2},
            "goal": {"rounds": 2},
        }
    )


def weights_from(place, folder):
    place.run("train", campaign(place, folder), "--out", f"{folder}-model", "--threads", 1)
    return place.provenance(f"{folder}-model")["weights_hash"]


def test_lossless_forms_in_untidy_folders_give_the_weights_of_clean_ones(place):
    write_folders(place.folder / "clean", [save_in_mode("L")])
    forms = [*map(save_in_mode, ("LA", "P", "RGB", "RGBA")), save_in_16_bits, save_on_its_side]
    write_folders(place.folder / "untidy", forms, lambda name, number: name if number % 3 else f"{name.title()} ")
    (place.folder / "untidy/cat/.DS_Store").write_bytes(b"\0\0\0\1Bud1")
    (place.folder / "untidy/README.md").write_text("Pets\n")
    assert weights_from(place, "untidy") == weights_from(place, "clean")


def test_jpegs_give_the_weights_of_the_pixels_that_pillow_sees_in_them(place):
    def save_jpeg(mode, **options):
        return lambda picture, path: picture.convert(mode).save(path, "JPEG", **options)

    write_folders(place.folder / "jpeg", [save_jpeg("L"), save_jpeg("RGB", progressive=True), save_jpeg("CMYK")])
    for path in (place.folder / "jpeg").glob("*/*"):
        copy = place.folder / "png" / path.parent.name / path.name
        copy.parent.mkdir(parents=True, exist_ok=True)
        with Image.open(path) as picture:
            picture.convert("RGB").save(copy)
    assert weights_from(place, "jpeg") == weights_from(place, "png")


def test_a_webp_among_the_images_is_refused_by_name(place):
    write_folders(place.folder / "pets", [save_in_mode("L")])
    Image.new("RGB", (8, 8)).save(place.folder / "pets/dog/rex.jpg", "WEBP")
    assert "rex.jpg is a WebP image" in place.refusal(2, "train", campaign(place, "pets"), "--out", "model")
