import pytest
from hermit_channel_wechat.markup import TEXT

from hermit.sdk.markup import render


def shown(markdown):
    return "".join(part.text for part in render(markdown, TEXT))


@pytest.mark.parametrize(
    ("written", "sent"),
    [
        ("这是*重点*内容，*this* 也是", "这是重点内容，*this* 也是"),
        ("***注意*** 和 _한국어_ 和 ___かな___", "**注意** 和 한국어 和 **かな**"),
        ("**粗 *斜* 体**", "**粗 斜 体**"),
        ("2*3 米和 4*5 米", r"2\*3 米和 4\*5 米"),
        ("##### Five\n\n###### 六", "#### Five\n\n#### 六"),
        ("![猫](https://x.test/c.png)", "[猫](https://x.test/c.png)"),
    ],
)
def test_what_wechat_lacks_is_replaced(written, sent):
    assert shown(written) == sent


@pytest.mark.parametrize(
    "written",
    [
        "**注意**和**重点**",
        "* 第一\n* 第二",
        "2*3 米",
        "长 * 宽 * 高",
        "文件_名称_v2",
        r"\*星号\*",
        "<https://x.test/_中文_/a>",
        "`*代码*` ##### 不是标题",
        "```\n##### *注释*\n```",
        "####### seven",
    ],
)
def test_everything_else_stays(written):
    assert shown(written) == written
