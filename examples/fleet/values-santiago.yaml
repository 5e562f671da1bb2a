web:
    paymentKey: ENC[AES256_GCM,data:GjYpcrHrPrbP1tHzW+FxmCxBm362l81+St/b,iv:CkBwtTa3JMsRaF4/gB/3b+0mvbjXwij870FTKZacmys=,tag:hIvchkWLskjaH/1b0AE+Xw==,type:str]
sops:
    age:
        - enc: |
            -----BEGIN AGE ENCRYPTED FILE-----
            YWdlLWVuY3J5cHRpb24ub3JnL3YxCi0+IFgyNTUxOSBjWEVSZE5LYWlvZytjOGZk
            cmY3azdFU2hTeDhZLzZRaDQxUURjSnhIeVdRClpod0ZlYk14ckl2bUxlQk5mcjRT
            N1U1bXpOMXdnUFdpbklWamZlbXpEWG8KLS0tIFN1cHRiendPcTZXcW5IWXdicmtL
            Qm4weXIrVTJmUUhEVVA4L1FiMjhPeVEKsPlb9knwGnJtHQdHrJuX/UimWZfo/9Uz
            qC26xDTViTZL2k35+Qbv6BzgDFU2KoTYmD3IIrvHxysL5C/G7FMthg==
            -----END AGE ENCRYPTED FILE-----
          recipient: age1tsmhux7q9r3f5z66f87sfn4w92yf46t9qth5p04a8glvuj9qdvwsvsfy2r
    lastmodified: "2026-12-31T06:58:46Z"
    mac: ENC[AES256_GCM,data:VPa+A6uZtyVC7mlgFlonLi2I1W6rwKLf+q/sgwFh0jggS0lsvORBXYcI2GP6CwbJg+ELUqKwR3IcWjIZKNz9fGaW46vcfUl29wJj+vUd7wglP2RFfAoFHS1SuMc/CvlTMMjTiXMv3wd4gZd2J4oi0pt9enOQ82XwsWdoZwbeRC8=,iv:zxXHFHuT4kLUu0hmkwAIzPK91SypSzLOQAkyD0Y+dX8=,tag:GqsrtXh2CT6c09zW/RDiaQ==,type:str]
    unencrypted_suffix: _unencrypted
    version: 3.13.1
