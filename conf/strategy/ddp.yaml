_target_: lightning_modules.strategies.ddp
