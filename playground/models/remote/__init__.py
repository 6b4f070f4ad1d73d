"""A model that a server runs, reached through the OpenAI-compatible Completions API.

model         connects, and finds out what the server can do
scorer        draws a step's token from top logprobs, and asks for more where the mask needs it
logprob_list  what a list of top logprobs says about the tokens that are not on it
queries       the questions that a step can ask, and the cache of their responses
ambiguous     tells apart the tokens that SGLang spells alike
server        one completion request, whose response `responses` parses
connection    HTTP, retries and the API key
"""
