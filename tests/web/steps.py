"""What a user does on the page, and sees there."""

import re
from pathlib import Path

import numpy as np

EXAMPLES = Path(__file__).parents[2] / "examples"
COUNTS = {"0in": 1243, "3in": 2612, "5in": 3870, "8in": 3249, "12in": 1422}
QUICK = {"bootstrap_ci": False}
PHONE = {"width": 360, "height": 740}


def press(within, name):
    within.get_by_role("button", name=name, exact=True).click()


def follow(page, name):
    """A view stays until the next has its data, and meanwhile its fields could be filled."""
    link = page.get_by_role("link", name=name, exact=True)
    link.wait_for()
    heading = page.locator("h1").element_handle()
    link.click()
    heading.wait_for_element_state("hidden")


def step(page, name):
    return page.get_by_role("region", name=name, exact=True)


def summary(page):
    return step(page, "What will be sent")


def sign_in(page, key, stay=False):
    page.get_by_label("Stay signed in").set_checked(stay)
    page.get_by_label("API key").fill(key)
    page.keyboard.press("Enter")
    page.get_by_role("navigation").wait_for()


def choose_detector(page, name="gsf"):
    page.get_by_label("Built in or stored").select_option(name)


def open_way(page, name, way):
    """Returns that step of the form."""
    step(page, name).get_by_role("radio", name=way, exact=True).first.click()
    return step(page, name)


def upload(page, name, path, button="Choose files"):
    with page.expect_file_chooser() as chooser:
        press(step(page, name), button)
    chooser.value.set_files(path)
    return step(page, name)


def drop(page, name, file_name, text):
    script = """([name, text]) => {
        const transfer = new DataTransfer();
        transfer.items.add(new File([text], name));
        return transfer;
    }"""
    dragged = {"dataTransfer": page.evaluate_handle(script, [file_name, text])}
    step(page, name).locator(".drop").dispatch_event("drop", dragged)
    return step(page, name)


def paste(control, text, markup=None):
    """Through the browser's own clipboard, with a spreadsheet's HTML beside the text."""
    script = """(_, flavours) => navigator.clipboard.write([new ClipboardItem(flavours)])"""
    control.focus()
    control.evaluate(script, {"text/plain": text, **({"text/html": markup} if markup else {})})
    control.press("ControlOrMeta+a")
    control.press("ControlOrMeta+v")


def table_of(counts, heading="Sphere,Counts", more=""):
    return "\n".join([heading, *(f"{name},{value}{more}" for name, value in counts.items()), ""])


def type_counts(page, counts, seconds="600"):
    choose_detector(page)
    open_way(page, "Measurement", "Type")
    for sphere, text in counts.items():
        page.get_by_label(f"Counts, {sphere}", exact=True).fill(str(text))
    page.get_by_label("Live time of all").fill(seconds)


def plot(page, name="The spectrum"):
    """Once it is drawn."""
    figure = page.get_by_role("figure", name=name).first
    figure.locator("g.tick").first.wait_for()
    return figure


def ticks(figure, axis):
    """Each label of the first such axis as a number, by its pixel."""
    script = """(figure, axis) => [...figure.querySelector(`.axis.${axis}`).children]
        .filter((part) => part.matches(".tick"))
        .map((tick) => [
            tick.transform.baseVal[0].matrix[axis === "x" ? "e" : "f"],
            [...tick.querySelector("text").childNodes].map((node) => node.textContent).join("e"),
        ])"""
    labels = figure.evaluate(script, axis)
    plain = str.maketrans({"−": "-", "\u202f": ""})
    return {
        at: float(re.sub("^10e", "1e", text).replace("×10", "").translate(plain))
        for at, text in labels
    }


def drawn(figure, series, log=False):
    """The heights of a curve's corners, read off the y axis as a person would."""
    path = figure.locator(f'.series[data-name="{series}"]').first.get_attribute("d")
    heights = [float(y) for y in re.findall(r"[ML][-\d.]+,([-\d.]+)", path)]
    pixels, values = zip(*ticks(figure, "y").items(), strict=True)
    read = np.polyval(np.polyfit(pixels, np.log(values) if log else values, 1), heights)
    return np.exp(read) if log else read


def drag(figure, start, end):
    """Between two shares of its width."""
    figure.scroll_into_view_if_needed()
    box, mouse = figure.locator(".plot").bounding_box(), figure.page.mouse
    mouse.move(box["x"] + start * box["width"], box["y"] + 60)
    mouse.down()
    mouse.move(box["x"] + end * box["width"], box["y"] + 60)
    mouse.up()


def fits(page):
    return page.evaluate("document.documentElement.scrollWidth <= innerWidth")


def clipped(elements):
    """How many of them are too narrow for their content."""
    return elements.evaluate_all("all => all.filter((e) => e.scrollWidth > e.clientWidth).length")


def shown_job(page, project, part=""):
    """What the API says of the job whose page is open."""
    page.wait_for_url("**/#/jobs/*", wait_until="commit")
    path = f"/v1/jobs/{page.url.rpartition('/')[2]}{part}"
    return project.get(path).raise_for_status().json()


def unfold(page, project, button="Unfold"):
    press(page, button)
    page.wait_for_url("**/#/jobs/*", wait_until="commit")
    plot(page)
    return shown_job(page, project)


def sent(page, project, button="Unfold"):
    """The request that the server got. Its job is not waited for."""
    press(page, button)
    request = shown_job(page, project, "/request")
    project.post(f"/v1/jobs/{page.url.rpartition('/')[2]}/cancel").raise_for_status()
    page.get_by_role("link", name="Edit and run again").wait_for()
    return request


def finished(project, **fields):
    """A job that has ended, made without the page."""
    measurement = {"counts": COUNTS, "live_time": 600}
    request = {"method": "mlem-bs", "detector": "gsf", "measurement": measurement} | fields
    request = {name: value for name, value in request.items() if value is not None}
    answer = project.post("/v1/jobs", json=request, headers={"Prefer": "wait=60"})
    return answer.raise_for_status().json()


def go(page, place):
    page.evaluate("place => { location.hash = place }", place)


def edit(page, job):
    """The form that was open before stays until the copy has loaded."""
    go(page, f"#/?job={job['id']}")
    page.get_by_text("This is a copy of").wait_for()


def download(page, name):
    with page.expect_download() as started:
        press(page, f"Download {name}")
    return started.value.path().read_bytes()


def barriers(page):
    """What axe-core takes to be serious or worse on the page as it stands."""
    from axe_playwright_python.sync_playwright import Axe

    found = Axe().run(page).response["violations"]
    return [
        (fault["id"], [node["html"] for node in fault["nodes"]])
        for fault in found
        if fault["impact"] in {"serious", "critical"}
    ]
