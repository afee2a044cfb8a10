from clin_assets.cli.main import main

main(prog_name="clin-assets")
