from tools.dashboard import PATH, render

PATH.write_text(render())
