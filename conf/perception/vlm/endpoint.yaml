# Any OpenAI-compatible server. Frames are sent to it.
_target_: components.perception.endpoint.Endpoint
url: ??? # as in http://localhost:8000/v1
weights: ??? # the model's name on that server
key_variable: OMNISHUTTLE_API_KEY # the environment variable that holds the key, if the server wants one
request: {temperature: 0} # further fields of each request; null leaves one out
timeout: 120
retries: 3
