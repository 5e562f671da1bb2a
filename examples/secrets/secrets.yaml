database:
    port: ENC[AES256_GCM,data:s7ZqOw==,iv:gDmCJaSLXBye9jH8VCQKIpctMKXqFU/EyP0BZ+R7NPs=,tag:12omVzN08sQMCkpwUEs2Sg==,type:int]
    password: ENC[AES256_GCM,data:UnOkBBhqIeck88aOYviVXpKnUb6T,iv:Gb1ABRpnX147zulgx3N71PXD6X/i5362h+B4iEqmdAU=,tag:GSClMEYqVH71+hFuzbW1PQ==,type:str]
sops:
    age:
        - enc: |
            -----BEGIN AGE ENCRYPTED FILE-----
            YWdlLWVuY3J5cHRpb24ub3JnL3YxCi0+IFgyNTUxOSBRV3lBR0FvYXpLUVRCL3dT
            ZjEra2M2RnQwQW1mWktmTGRCTFJReThzaldBCk84SmUzUXE0SFVJZXZPMy95YjV2
            Mmc1YkFPcnI3bmpyZnk0cS9LZ2djY2sKLS0tIEVxMGorTzVxVjNwaWw0ZjVoRE1q
            dkw4bFhJd09OeElmMEtYY1N3bDlLV2sKNIzFXIfZRtjdK21wt1XKs6N3qbKEIdtY
            zgK/4EvCCbkVJycdeVgFwwNEWqRhFi5IDbwJy2EsGFtO6DnXRybe3w==
            -----END AGE ENCRYPTED FILE-----
          recipient: age1tsmhux7q9r3f5z66f87sfn4w92yf46t9qth5p04a8glvuj9qdvwsvsfy2r
    lastmodified: "2026-12-25T07:50:18Z"
    mac: ENC[AES256_GCM,data:Vh4FPWU1AZNLUBXFI3XRS2xUBAZfYOY9WAe7cn/fWlCNVSxoohHDhacDkfG8BuafflHkbOpqfdoTCvVUFGZWRUe3+Lp+SAqnDPl1IS3Kbd2Dr/4B9y5uKhBkpvHBn0oLD9DdfgoIdtwYJqmjCAyLsXSp1zL1fqZNJc2IWRcQO3o=,iv:WrKJY6HUDib7skWcHZrRY1HFaqsJE87kQPXGrXmSv4c=,tag:yfrtHEdmsEfOihr6VRZJdA==,type:str]
    unencrypted_suffix: _unencrypted
    version: 3.13.1
