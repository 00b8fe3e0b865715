from tools.rules import PATH, render

PATH.write_text(render())
