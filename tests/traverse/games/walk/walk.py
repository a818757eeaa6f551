"""A game for the ARC-AGI-3 engine: walk right to the green cell. Walking left off the grid loses."""

from arcengine import ARCBaseGame, Camera, GameAction, Level, Sprite


def level(goal):
    sprites = [Sprite([[9]], name="player", layer=1), Sprite([[14]], name="goal", x=goal)]
    return Level(sprites=sprites, grid_size=(8, 8))


class Walk(ARCBaseGame):
    def __init__(self):
        super().__init__("walk", [level(2), level(3)], Camera(background=0), available_actions=[3, 4, 6])

    def step(self):
        [player], [goal] = map(self.current_level.get_sprites_by_name, ("player", "goal"))
        print("Games may print.")
        player.move({GameAction.ACTION3: -1, GameAction.ACTION4: 1}.get(self.action.id, 0), 0)
        if self.action.id == GameAction.ACTION6:
            player.set_position(self.action.data["x"] // 8, 0)
        if player.x < 0:
            self.lose()
        elif player.x == goal.x:
            self.next_level()
        self.complete_action()
