# Any OpenAI-compatible server. Frames are sent to it.
_target_: components.perception.endpoint.Endpoint
url: ??? # as in http://localhost:8000/v1
weights: ??? # the model's name on that server
