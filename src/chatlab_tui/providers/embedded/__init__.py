"""The embedded model: llama.cpp in a child process, and the downloads that give it something to run."""
