from earmark.cli import main

main(prog_name="earmark")
