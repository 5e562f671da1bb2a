# The Applications name this folder by that address. In a clone, git's remotes say so, and this file is not needed.
repoURLs: [https://git.example.com/platform]
