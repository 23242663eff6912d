from hyperswath.cli import start

start()
