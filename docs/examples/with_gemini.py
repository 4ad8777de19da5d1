"""A Gemini answer in the live view. It needs GEMINI_API_KEY."""

from google import genai

from progress_adapters import show

client = genai.Client()
view = show(client.models.generate_content_stream(model="gemini-flash-latest", contents="Name a lamp."))
raise SystemExit(view.status != "succeeded")
