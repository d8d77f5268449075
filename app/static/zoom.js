// A click on a map opens it at the photo's resolution. A second click switches between fitted and actual size.
element.addEventListener("click", (event) => {
  const dialog = element.querySelector("dialog");
  const image = dialog.querySelector("img");
  const link = event.target.closest("a.zoom");
  if (link) {
    event.preventDefault();
    image.style.backgroundImage = `url(${link.querySelector("img").src})`;
    image.removeAttribute("src");
    Object.assign(image, { src: link.href, alt: link.title, className: "" });
    dialog.showModal();
  } else if (event.target === image) {
    const box = image.getBoundingClientRect();
    const [x, y] = [(event.clientX - box.left) / box.width, (event.clientY - box.top) / box.height];
    image.classList.toggle("actual");
    dialog.scrollTo(x * image.width - event.clientX, y * image.height - event.clientY);
  } else if (dialog.contains(event.target)) {
    dialog.close();
  }
});
