from harness import run, write


def issue(name, issuer=None):
    """Writes NAME.pem and NAME.key, good for localhost. With no issuer it is a CA."""
    key = ["-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:prime256v1", "-nodes"]
    key += ["-keyout", f"{name}.key", "-subj", f"/CN={name}"]
    if issuer is None:
        run("openssl", "req", "-x509", *key, "-out", f"{name}.pem")
        return
    signing = run("openssl", "req", *key).stdout
    names = write("names.cnf", "subjectAltName=DNS:localhost")
    by = ["-CA", f"{issuer}.pem", "-CAkey", f"{issuer}.key", "-CAcreateserial"]
    run("openssl", "x509", "-req", *by, "-extfile", names, "-out", f"{name}.pem", input=signing)
